// The JupyterLab plugin that sets up all of the site's additions to the page.
import { addNotice } from "./notice.js";
import { editInOneTab } from "./tabs.js";

const STOP_COMMANDS = ["notebook:interrupt-kernel", "kernelmenu:interrupt"];
const STOP_TIMEOUT_MILLISECONDS = 5000;

/** Makes Stop revoke the URL that `Interrupts` in runtime.js polls, then offer a restart. */
function connectStopButton(app) {
  const running = new Map();
  let timer;
  new BroadcastChannel("firstkernel").onmessage = ({ data }) => {
    if (data.session) running.set(data.session, data.address);
  };
  app.commands.commandExecuted.connect((_, { id }) => {
    const notebook = app.shell.currentWidget;
    const kernel = notebook?.sessionContext?.session?.kernel;
    const url = running.get(kernel?.clientId);
    if (!STOP_COMMANDS.includes(id) || !url) return;
    URL.revokeObjectURL(url);
    // A long sleep or NumPy call, or a loop that catches every error, stops only on a restart.
    clearTimeout(timer);
    timer = setTimeout(() => {
      const sameCell = running.get(kernel.clientId) === url && kernel.status === "busy";
      if (sameCell && app.shell.currentWidget === notebook) {
        app.commands.execute("notebook:restart-kernel");
      }
    }, STOP_TIMEOUT_MILLISECONDS);
  });
}

/** Puts the current notebook's path in the URL, so that a reload or a bookmark reopens it. */
function keepPathInUrl(app) {
  app.shell.currentChanged.connect((_, { newValue }) => {
    const path = newValue?.context?.path;
    if (path) history.replaceState(null, "", `?${new URLSearchParams({ path })}`);
  });
}

/** Shows an error if Pyodide fails to load. JupyterLite would leave the cells waiting. */
function reportFailedStart(app) {
  new BroadcastChannel("firstkernel").onmessage = ({ data }) => {
    if (!data.failedHost) return;
    const message = `Python did not load from ${data.failedHost}. Check the network, then reload.`;
    app.commands.execute("apputils:notify", {
      message, type: "error", options: { autoClose: false },
    });
  };
}

export default {
  id: "firstkernel:plugin",
  autoStart: true,
  activate(app) {
    connectStopButton(app);
    keepPathInUrl(app);
    editInOneTab(app);
    addNotice(app);
    reportFailedStart(app);
  },
};
