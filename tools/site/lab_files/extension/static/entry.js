// How JupyterLab finds an extension. Ours imports nothing of JupyterLab's, and so needs no bundler.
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
