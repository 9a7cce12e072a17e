// Values that outlive the tab. localStorage is written at once, so it comes first. It holds only about 5 MB,
// and what does not fit goes to IndexedDB. Where the browser forbids both, a value is not kept.

const TABLE = "unsent";

const outcomeOf = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));

let database;

async function inDatabase(mode, work) {
  try {
    const onupgradeneeded = ({ target }) => target.result.createObjectStore(TABLE);
    database ??= outcomeOf(Object.assign(indexedDB.open("ratta"), { onupgradeneeded }));
    return await outcomeOf(work((await database).transaction(TABLE, mode).objectStore(TABLE)));
  } catch {
    return undefined;
  }
}

function locally(work, otherwise = () => undefined) {
  try {
    return work(localStorage);
  } catch {
    return otherwise();
  }
}

export function write(name, value) {
  const text = JSON.stringify(value);
  return locally((local) => local.setItem(name, text), () => inDatabase("readwrite", (table) => table.put(text, name)));
}

export async function read(name) {
  const text = locally((local) => local.getItem(name)) ?? (await inDatabase("readonly", (table) => table.get(name)));
  return text && JSON.parse(text);
}

export function remove(name) {
  locally((local) => local.removeItem(name));
  return inDatabase("readwrite", (table) => table.delete(name));
}

export async function names(prefix) {
  const large = (await inDatabase("readonly", (table) => table.getAllKeys())) ?? [];
  return [...(locally(Object.keys) ?? []), ...large].filter((name) => name.startsWith(prefix)).sort();
}
