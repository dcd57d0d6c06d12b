// A slide show opens its notebook a second time, so each save of one would conflict with the other.
// Here the show leaves that file alone. Cells edited in the show are kept in a notebook beside it.
(() => {
  const SAVE_AFTER_MILLISECONDS = 500;

  async function freePath(contents, path) {
    for (let number = 1; ; number++) {
      const candidate = path.replace(/(\.\w+)?$/, ` (slides ${number}).ipynb`);
      const taken = await contents.get(candidate, { content: false }).catch(() => false);
      if (!taken) return candidate;
    }
  }

  async function saveBeside(contents, context) {
    const sources = () => [...context.model.cells].map((cell) => cell.sharedModel.getSource());
    await context.ready;
    const asOpened = JSON.stringify(sources());
    let path, timer;
    context.save = async () => {
      if (path || JSON.stringify(sources()) !== asOpened) {
        path ??= freePath(contents, context.path);
        const content = context.model.toJSON();
        await contents.save(await path, { type: "notebook", format: "json", content });
      }
      context.model.dirty = false;
    };
    context.model.contentChanged.connect(() => {
      clearTimeout(timer);
      timer = setTimeout(context.save, SAVE_AFTER_MILLISECONDS);
    });
  }

  const plugin = {
    id: "firstkernel-slides:plugin",
    autoStart: true,
    activate({ name, shell, serviceManager }) {
      if (name !== "Rise") return;
      const add = shell.add.bind(shell); // Its shell has no signal for a new widget.
      shell.add = (widget, ...options) => {
        if (widget.context) saveBeside(serviceManager.contents, widget.context);
        add(widget, ...options);
      };
    },
  };
  (window._JUPYTERLAB ??= {})["firstkernel-slides"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
