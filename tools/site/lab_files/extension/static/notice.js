// Adds a bar above the page, which says where the work is stored and whether it has been
// downloaded, and has the download buttons and the way back to the book.
import { saveAll, sourceText, storedFiles } from "./files.js";
import { followNotebook } from "./navigation.js";
import { deflate, zip } from "./zip.js";

const SITE = new URL("..", location);
const PLACE = `<a href="../../docs/browser.html#your-work" target="_blank">in this browser only</a>`;
const PERSISTENT = `Your work is saved as you type, ${PLACE}.`;
const NOT_PERSISTENT = `Your work is ${PLACE}, which may erase it.`;
const STYLE = `
  body { --course-notice-height: 40px; }
  #main { top: var(--course-notice-height) !important; }
  #course-notice {
    display: flex; align-items: center; gap: 12px; box-sizing: border-box; padding: 0 10px;
    height: var(--course-notice-height); background: #0a6b7c; color: #fff;
    font: 13px/1.1 system-ui, sans-serif;
  }
  #course-notice.at-risk { background: #8f4700; }
  #course-notice p { flex: 1; margin: 0; }
  #course-notice a { color: inherit; text-decoration: underline; white-space: nowrap; }
  #course-notice button {
    padding: 4px 8px; border: 0; border-radius: 3px; background: #fff; color: #222;
    font: inherit; cursor: pointer;
  }
  @media (max-width: 800px) {
    body { --course-notice-height: 64px; }
    #course-notice { flex-wrap: wrap; gap: 4px 8px; align-content: center; font-size: 11px; }
    #course-notice p { flex-basis: 100%; order: 1; }
  }`;

async function checksum(content) {
  return String((await deflate(new Blob([sourceText(content)]))).crc);
}

/** Tracks which files differ both from their last download and from the site's own copy. */
class DownloadTracker {
  #published = new Map();

  async markDownloaded({ path, content }) {
    localStorage.setItem(this.#key(path), await checksum(content));
  }

  async needsDownload({ path, content }) {
    const now = await checksum(content);
    if (now === localStorage.getItem(this.#key(path))) return false;
    if (!this.#published.has(path)) this.#published.set(path, this.#publishedChecksum(path));
    return now !== (await this.#published.get(path));
  }

  get any() {
    return Object.keys(localStorage).some((key) => key.startsWith(this.#key("")));
  }

  #key(path) {
    return `firstkernel downloaded ${SITE.pathname}${path}`;
  }

  /** Returns the checksum of the site's own copy of a file, or null if there is none. */
  async #publishedChecksum(path) {
    try {
      const address = new URL(`files/${path.split("/").map(encodeURIComponent).join("/")}`, SITE);
      return await checksum(await (await fetch(address)).json());
    } catch {
      return null;
    }
  }
}

async function downloadAll(contents, files) {
  const members = files.map(async ({ path, last_modified }) => {
    const blob = await (await fetch(await contents.getDownloadUrl(path))).blob();
    return { path, modified: new Date(last_modified), blob };
  });
  const href = URL.createObjectURL(await zip(await Promise.all(members)));
  Object.assign(document.createElement("a"), { href, download: "my-notebooks.zip" }).click();
}

/** Returns the name of the chapter that a notebook is a copy of, by its path or else its title. */
function chapterOf({ path, model }) {
  const { courseTitles = {} } = JSON.parse(document.getElementById("jupyter-config-data").text);
  if (Object.hasOwn(courseTitles, path)) return path;
  const title = model.cells.get(0)?.sharedModel.getSource().split("\n")[0];
  return Object.keys(courseTitles).find((name) => courseTitles[name] === title);
}

export function addNotice(app) {
  const { contents } = app.serviceManager;
  const downloads = new DownloadTracker();
  const notice = document.createElement("div");
  notice.id = "course-notice";
  notice.innerHTML = `
    <a href="../../index.html">The book</a>
    <p><span>${NOT_PERSISTENT}</span> <b role="status"></b></p>
    <button disabled>Download this notebook</button>
    <button>Download all</button>`;
  const [back, place, status, thisOne, all] = notice.querySelectorAll(":scope > a, span, b, button");
  let notebook;
  let persistent = false;
  let latestUpdate;

  async function update() {
    const thisUpdate = (latestUpdate = {});
    const files = await storedFiles(contents);
    const flags = await Promise.all(files.map((file) => downloads.needsDownload(file)));
    const changed = flags.filter(Boolean);
    if (thisUpdate !== latestUpdate) return;
    const count = changed.length === 1 ? "1 file has" : `${changed.length} files have`;
    if (changed.length) status.textContent = `${count} changes that you have not downloaded.`;
    else status.textContent = downloads.any ? "Downloaded since your last change." : "";
    notice.classList.toggle("at-risk", changed.length > 0 && !persistent);
    all.disabled = !files.length;
  }

  async function markDownloaded(path) {
    await downloads.markDownloaded(await contents.get(path, { content: true }));
    update();
  }

  followNotebook(app, (current) => {
    notebook = current?.context;
    thisOne.disabled = !notebook;
    thisOne.title = notebook?.path ?? "No notebook is open";
    const chapter = notebook && chapterOf(notebook)?.replace(/ipynb$/, "html");
    back.href = chapter ? `../../notebooks/${chapter}` : "../../index.html";
    back.textContent = chapter ? "Back to chapter" : "The book";
  });
  back.onclick = async (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    await saveAll(app).finally(() => location.assign(back.href));
  };
  thisOne.onclick = async () => {
    const chosen = notebook;
    await saveAll(app);
    await chosen.download();
    await markDownloaded(chosen.path);
  };
  all.onclick = async () => {
    await saveAll(app);
    const files = await storedFiles(contents);
    await downloadAll(contents, files);
    await Promise.all(files.map((file) => downloads.markDownloaded(file)));
    update();
  };
  app.commands.commandExecuted.connect(async (_, { id, result }) => {
    const path = app.shell.currentWidget?.context?.path;
    if (id !== "docmanager:download" || !path) return;
    await result;
    await markDownloaded(path);
  });
  contents.fileChanged.connect(update);
  window.addEventListener("focus", update); // Another tab may have saved or downloaded.
  app.restored.then(update);

  // Without persistent storage a browser may erase the files, as Safari does after a week unused.
  navigator.storage?.persist().then((granted) => {
    persistent = granted;
    place.innerHTML = persistent ? PERSISTENT : NOT_PERSISTENT;
    update();
  });

  document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
  document.body.prepend(notice);
  app.shell.update();
}
