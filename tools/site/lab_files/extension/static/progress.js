// Shows how far Python's start has got, or that it failed: JupyterLite would leave cells waiting.
import { followNotebook } from "./navigation.js";

// runtime.js sends the index of each step as it begins.
const STEPS = ["loading Python", "loading its packages", "starting Jupyter", "importing NumPy"];
const STARTING = ["unknown", "starting", "restarting", "autorestarting"];
const STYLE = `
  position: fixed; z-index: 1000; bottom: 36px; left: 0; right: 0; margin: auto; padding: 8px 12px;
  width: min(400px, 100% - 40px); border-radius: 4px; background: #0a6b7c; color: #fff;
  font: 13px/1.4 system-ui, sans-serif; pointer-events: none;`;

export function showStartProgress(app) {
  const box = document.createElement("div");
  Object.assign(box, { id: "course-progress", role: "status", hidden: true, style: STYLE });
  box.innerHTML = `<b></b><div>
    <progress max="${STEPS.length + 1}" style="width: 100%; accent-color: #e69f00"></progress>
    This can take half a minute, or more on a first visit. Read on: cells that you run will wait.
    </div>`;
  const [heading, details, bar] = box.querySelectorAll("b, div, progress");

  function show({ step, failedHost }) {
    if (failedHost) {
      heading.textContent = `Python did not load from ${failedHost}. Check the network, then reload.`;
    } else if (step in STEPS) {
      heading.textContent = `Starting Python, step ${step + 1} of ${STEPS.length}: ${STEPS[step]}`;
      bar.value = step + 1;
    } else return;
    details.hidden = Boolean(failedHost);
    box.style.background = failedHost ? "#8f4700" : "#0a6b7c";
  }

  show({ step: 0 });
  new BroadcastChannel("firstkernel").onmessage = ({ data }) => show(data);
  followNotebook(app, (notebook) => {
    box.hidden = !STARTING.includes(notebook?.sessionContext.session?.kernel?.status);
  });
  document.body.append(box);
}
