// Autosaves. A notebook is edited in one tab: the last to open it. Whatever version of a file would
// be lost all the same is kept as a copy. This stands in for JupyterLab's "File Changed" dialog,
// which lite.py turns off, since a key that is typed as it opens would press Overwrite.
import { saveAll, typed } from "./files.js";

const AUTOSAVE_MILLISECONDS = 2000;
// Web Locks would do, but a page served over plain http has none.
const channel = new BroadcastChannel(`firstkernel tabs ${new URL("..", location).pathname}`);

class OpenDocument {
  #app;
  #context;
  #lastSaved;
  #autosave;
  #queue = Promise.resolve();
  openedAt = Date.now();

  constructor(app, context) {
    this.#app = app;
    this.#context = context;
    this.#lastSaved = this.#typed();
    const save = context.save.bind(context);
    context.save = () => this.#inTurn(() => this.#saveWithoutLoss(save));
    // JupyterLab's own autosave waits ten times as long as the last save took.
    context.model.contentChanged.connect(() => {
      this.#autosave ??= setTimeout(() => {
        this.#autosave = null;
        if (context.model.dirty) context.save();
      }, AUTOSAVE_MILLISECONDS);
    });
  }

  close() {
    return this.#inTurn(() => this.#closeWithoutLoss());
  }

  /** Another tab has read the stored file, so what is unsaved here must go elsewhere. */
  async #closeWithoutLoss() {
    const { shell, serviceManager } = this.#app;
    const { path, model } = this.#context;
    if (this.#context.isDisposed) return;
    // If the copy fails, as on a full disk, the notebook stays open here and goes on saving.
    if (this.#typed() !== this.#lastSaved) {
      const copy = await this.#copy("Your last changes in this tab");
      const content = model.toJSON();
      await serviceManager.contents.save(copy.path, { type: "notebook", format: "json", content });
    }
    for (const widget of [...shell.widgets("main")]) {
      if (widget.context === this.#context) widget.dispose();
    }
    this.#notify(`${path} is now open in another tab, so it was closed here.`, [
      { label: "Edit it here", commandId: "docmanager:open", args: { path } },
    ]);
  }

  async #saveWithoutLoss(save) {
    if (this.#context.isDisposed) return;
    const { path, contentsModel } = this.#context;
    const options = { content: true, format: contentsModel.format };
    const stored = await this.#app.serviceManager.contents.get(path, options).catch(() => null);
    if (stored && stored.last_modified !== contentsModel.last_modified) {
      const known = [this.#lastSaved, this.#typed()].includes(typed(stored.content));
      if (!known && this.#typed() === this.#lastSaved) {
        await this.#context.revert(); // Nothing was typed here, so the stored version is the one.
        this.#lastSaved = this.#typed();
        return;
      }
      if (!known) await this.#copy(`Changes made to ${path} outside this tab`);
    }
    const saving = this.#typed();
    await save();
    this.#lastSaved = saving;
  }

  async #copy(what) {
    const { path } = this.#context;
    const folder = path.split("/").slice(0, -1).join("/");
    const copy = await this.#app.serviceManager.contents.copy(path, folder);
    this.#notify(`${what} are kept in "${copy.name}".`);
    return copy;
  }

  /** Two saves at once would each take the other for another tab's. */
  #inTurn(action) {
    return (this.#queue = this.#queue.then(action, action));
  }

  #typed() {
    const { model } = this.#context;
    return typed(model.cells ? model.toJSON() : model.toString());
  }

  #notify(message, actions = []) {
    const options = { autoClose: false, actions };
    this.#app.commands.execute("apputils:notify", { message, type: "warning", options });
  }
}

export function editInOneTab(app) {
  const documents = new Map();
  async function watch(context) {
    await context.ready;
    if (documents.has(context)) return;
    const opened = new OpenDocument(app, context);
    documents.set(context, opened);
    context.disposed.connect(() => documents.delete(context));
    if (context.model.cells) channel.postMessage({ path: context.path, at: opened.openedAt });
  }
  // Not by the shell's `currentChanged`, which a tab that has never had the focus does not send.
  const add = app.shell.add.bind(app.shell);
  app.shell.add = (widget, ...options) => {
    if (widget.context) watch(widget.context);
    add(widget, ...options);
  };
  channel.onmessage = ({ data }) => {
    for (const [context, opened] of documents) {
      if (context.path === data.path && opened.openedAt < data.at) opened.close();
    }
  };
  // So that the next tab reads all that was typed here.
  window.addEventListener("blur", () => saveAll(app));
  document.addEventListener("visibilitychange", () => saveAll(app));
}
