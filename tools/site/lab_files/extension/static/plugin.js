// The JupyterLab plugin that sets up all of the site's additions to the page.
import { goToLinkedCell, keepPathInUrl, makeRoomOnPhones } from "./navigation.js";
import { addNotice } from "./notice.js";
import { showStartProgress } from "./progress.js";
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

/** Refuses a new name with "%" in it: JupyterLite would store the file and never open it again. */
function guardRenaming({ serviceManager: { contents } }) {
  const rename = contents.rename.bind(contents);
  contents.rename = async (path, newPath) => {
    if (newPath.includes("%")) throw new Error("Choose a name with no % in it.");
    return rename(path, newPath);
  };
}

export default {
  id: "firstkernel:plugin",
  autoStart: true,
  activate(app) {
    connectStopButton(app);
    keepPathInUrl(app);
    guardRenaming(app);
    goToLinkedCell(app);
    makeRoomOnPhones(app);
    editInOneTab(app);
    addNotice(app);
    showStartProgress(app);
  },
};
