// What the site adds to JupyterLite's page.
import { addNotice } from "./notice.js";
import { editInOneTab } from "./tabs.js";

const STOP_COMMANDS = ["notebook:interrupt-kernel", "kernelmenu:interrupt"];
const STOP_PATIENCE_MILLISECONDS = 5000;

/** The page's side of `Interrupts` in runtime.js. */
function makeStopWork(app) {
  const running = new Map();
  let timer;
  new BroadcastChannel("firstkernel").onmessage = ({ data }) => {
    if (data.session) running.set(data.session, data.address);
  };
  app.commands.commandExecuted.connect((_, { id }) => {
    const notebook = app.shell.currentWidget;
    const kernel = notebook?.sessionContext?.session?.kernel;
    const address = running.get(kernel?.clientId);
    if (!STOP_COMMANDS.includes(id) || !address) return;
    URL.revokeObjectURL(address);
    // A long sleep or NumPy call, or a loop that catches every error, yields only to a restart.
    clearTimeout(timer);
    timer = setTimeout(() => {
      const sameCell = running.get(kernel.clientId) === address && kernel.status === "busy";
      if (sameCell && app.shell.currentWidget === notebook) {
        app.commands.execute("notebook:restart-kernel");
      }
    }, STOP_PATIENCE_MILLISECONDS);
  });
}

/** So that a reload or a bookmark comes back to the same notebook. */
function keepPathInAddress(app) {
  app.shell.currentChanged.connect((_, { newValue }) => {
    const path = newValue?.context?.path;
    if (path) history.replaceState(null, "", `?${new URLSearchParams({ path })}`);
  });
}

/** JupyterLite would leave the cells waiting, without a word. */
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
    makeStopWork(app);
    keepPathInAddress(app);
    editInOneTab(app);
    addNotice(app);
    reportFailedStart(app);
  },
};
