// Autosaves, and resolves conflicts between browser tabs. Only the last tab to open a notebook
// keeps it open. If two versions of a file still conflict, one is saved as a copy. This replaces
// JupyterLab's "File Changed" dialog, which lite.py turns off because a key that is typed as it
// opens would press Overwrite.
import { saveAll, sourceText } from "./files.js";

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
    this.#lastSaved = this.#currentText();
    const save = context.save.bind(context);
    context.save = () => this.#enqueue(() => this.#saveWithoutLoss(save));
    // JupyterLab's own autosave waits ten times as long as the last save took.
    context.model.contentChanged.connect(() => {
      this.#autosave ??= setTimeout(() => {
        this.#autosave = null;
        if (context.model.dirty) context.save();
      }, AUTOSAVE_MILLISECONDS);
    });
  }

  close() {
    return this.#enqueue(() => this.#closeWithoutLoss());
  }

  /** Closes the document, which another tab has opened. Unsaved changes go to a copy. */
  async #closeWithoutLoss() {
    const { shell, serviceManager } = this.#app;
    const { path, model } = this.#context;
    if (this.#context.isDisposed) return;
    // If the copy fails, as on a full disk, the notebook stays open here and goes on saving.
    if (this.#currentText() !== this.#lastSaved) {
      const copy = await this.#saveCopy("Your last changes in this tab");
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

  /** Saves, first copying the stored file if another tab has changed it. */
  async #saveWithoutLoss(save) {
    if (this.#context.isDisposed) return;
    const { path, contentsModel } = this.#context;
    const options = { content: true, format: contentsModel.format };
    const stored = await this.#app.serviceManager.contents.get(path, options).catch(() => null);
    if (stored && stored.last_modified !== contentsModel.last_modified) {
      const known = [this.#lastSaved, this.#currentText()].includes(sourceText(stored.content));
      if (!known && this.#currentText() === this.#lastSaved) {
        await this.#context.revert(); // This tab has no edits, so take the stored version.
        this.#lastSaved = this.#currentText();
        return;
      }
      if (!known) await this.#saveCopy(`Changes made to ${path} outside this tab`);
    }
    const saving = this.#currentText();
    await save();
    this.#lastSaved = saving;
  }

  async #saveCopy(what) {
    const { path } = this.#context;
    const folder = path.split("/").slice(0, -1).join("/");
    const copy = await this.#app.serviceManager.contents.copy(path, folder);
    this.#notify(`${what} are kept in "${copy.name}".`);
    return copy;
  }

  /** Runs actions one at a time: concurrent saves would mistake each other for a conflict. */
  #enqueue(action) {
    return (this.#queue = this.#queue.then(action, action));
  }

  #currentText() {
    const { model } = this.#context;
    return sourceText(model.cells ? model.toJSON() : model.toString());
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
  // Wrap `add`, since the shell sends no `currentChanged` in a tab that has never had the focus.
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
  // Save on leaving the tab, so that another tab reads the latest edits.
  window.addEventListener("blur", () => saveAll(app));
  document.addEventListener("visibilitychange", () => saveAll(app));
}
