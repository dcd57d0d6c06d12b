// Follows the reader's place: the notebook in use, the page's address, and the cell of a run link.

const PHONE = matchMedia("(max-width: 760px)");

/** Calls `listener` with the notebook last in front, or undefined, whenever that may change. */
export function followNotebook(app, listener) {
  let notebook;
  function update() {
    const { shell } = app;
    notebook = [shell.currentWidget, notebook, ...shell.widgets("main")].find(
      (widget) => widget?.context?.model.cells && widget.sessionContext && !widget.isDisposed,
    );
    // Lumino connects a function to a signal only once.
    notebook?.context.pathChanged.connect(update);
    notebook?.sessionContext.statusChanged.connect(update);
    notebook?.sessionContext.kernelChanged.connect(update);
    listener(notebook);
  }
  app.shell.currentChanged.connect(update);
  app.shell.layoutModified.connect(update);
}

/** Keeps the current document's path in the URL, so that a reload or a bookmark reopens it. */
export function keepPathInUrl(app) {
  let shown;
  function show(path) {
    shown = path;
    history.replaceState(null, "", `?${new URLSearchParams({ path })}`);
  }
  app.shell.currentChanged.connect((_, { newValue }) => {
    if (newValue?.context) show(newValue.context.path);
  });
  app.serviceManager.contents.fileChanged.connect((_, { type, oldValue, newValue }) => {
    if (type !== "rename" || !`${shown}/`.startsWith(`${oldValue.path}/`)) return;
    show(newValue.path + shown.slice(oldValue.path.length));
  });
}

/** Selects the cell that the URL's `cell` names, if the notebook that opens has it. */
export function goToLinkedCell(app) {
  let id = new URLSearchParams(location.search).get("cell");
  followNotebook(app, async (notebook) => {
    if (!id || !notebook) return;
    const wanted = id;
    id = null;
    await notebook.revealed;
    const index = [...notebook.model.cells].findIndex((cell) => cell.id === wanted);
    if (index < 0) return;
    notebook.content.activeCellIndex = index;
    await notebook.content.scrollToItem(index, "start");
  });
}

/** On a phone, hides the right sidebar, and closes the list of files when a document opens. */
export function makeRoomOnPhones(app) {
  let opening = new URLSearchParams(location.search).has("path");
  app.commands.commandExecuted.connect(async (_, { id, result }) => {
    // JupyterLite shows the URL's document in the list once it has opened it.
    if (id !== "docmanager:show-in-file-browser" || !opening) return;
    opening = false;
    await result;
    if (PHONE.matches) app.shell.collapseLeft();
  });
  app.restored.then(() => {
    const shown = PHONE.matches && app.shell.isSideTabBarVisible("right");
    if (shown) app.shell.toggleSideTabBarVisibility("right");
  });
  app.shell.currentChanged.connect((_, { newValue }) => {
    if (PHONE.matches && newValue?.context) app.shell.collapseLeft();
  });
}
