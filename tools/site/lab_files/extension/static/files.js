// The student's files, as the browser stores them.

/** What a student has typed in a file's content. A notebook's outputs can be had again. */
export function typed(content) {
  const sources = content?.cells?.map((cell) => [cell.source].flat().join(""));
  return JSON.stringify(sources ?? content);
}

/** Each file that this browser has saved. The site's own are listed without their content. */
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
