// Reads and saves the student's files in the browser's storage.

/** Returns a file's content as a string to compare: for a notebook, only the cells' sources. */
export function sourceText(content) {
  const sources = content?.cells?.map((cell) => [cell.source].flat().join(""));
  return JSON.stringify(sources ?? content);
}

/** Returns the files that this browser has saved. The site's own are listed with no content. */
export async function storedFiles(contents, folder = "") {
  const files = [];
  for (const entry of (await contents.get(folder, { content: true })).content) {
    if (entry.type === "directory") files.push(...(await storedFiles(contents, entry.path)));
    else if (entry.content) files.push(entry);
  }
  return files;
}

/** Saves each open document that has changed. */
export function saveAll(app) {
  const contexts = new Set([...app.shell.widgets("main")].map((widget) => widget.context));
  return Promise.all([...contexts].map((context) => context?.model.dirty && context.save()));
}
