// The module federation entry by which JupyterLab loads plugin.js. No bundler is needed, since the
// extension imports nothing from JupyterLab.
(() => {
  const address = new URL("plugin.js", document.currentScript.src);
  (window._JUPYTERLAB ??= {}).firstkernel = {
    init() {},
    async get() {
      const { default: plugin } = await import(address);
      return () => ({ __esModule: true, default: plugin });
    },
  };
})();
