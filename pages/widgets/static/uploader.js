// Files stream to the server's disk one request each, so their size costs no memory.
import { describe, post, Refused } from "./api.js";
import { button, counted, el } from "./dom.js";

const AT_ONCE = 4;
const TRIES = 3;

async function filesIn(entry, folder = "") {
  const path = folder + entry.name;
  if (entry.isFile) return [{ path, file: await new Promise((resolve, reject) => entry.file(resolve, reject)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    found.push(...(await Promise.all(batch.map((child) => filesIn(child, `${path}/`)))).flat());
  }
  return found;
}

// Not fetch(), which cannot report the progress of an upload.
function put(upload, { path, file }, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `/api/uploads/${upload}`);
    request.setRequestHeader("Polypdesk-Path", encodeURIComponent(path.toWellFormed()));
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onerror = reject;
    request.onload = () =>
      request.status === 200 ? resolve() : reject(new Refused(request.status, request.response?.error ?? "The server failed."));
    request.send(file);
  });
}

export function create({ prompt, folders }, tell) {
  let [upload, waiting] = [null, []];
  const status = el("p", { role: "status" });
  const bar = el("progress", { hidden: true, max: 1 });

  // Resolves to why each file that did not arrive failed.
  async function sendAll(files) {
    const total = files.reduce((sum, { file }) => sum + file.size, 1);
    const [queue, failed] = [files.values(), []];
    let [bytes, finished] = [0, 0];
    const sendOne = async (item) => {
      let counting = 0;
      const onProgress = (loaded) => {
        bar.value = (bytes += loaded - counting) / total;
        counting = loaded;
        dispatchEvent(new Event("polypdesk-busy"));
      };
      for (let tried = 1; ; tried++) {
        try {
          return await put(upload, item, onProgress);
        } catch (error) {
          if (tried === TRIES || error.status < 500) return failed.push(`${item.path}: ${describe(error)}`);
        }
      }
    };
    const work = async () => {
      for (const item of queue) {
        await sendOne(item);
        status.textContent = `Uploading: ${++finished} of ${counted(files.length, "file")}. Keep this tab open.`;
      }
    };
    Object.assign(bar, { hidden: false, value: 0 });
    status.textContent = "Uploading. Keep this tab open.";
    if (!folders || !upload) upload = (await post("/uploads")).upload;
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    return failed;
  }

  // Files that are added during an upload follow it.
  async function send(files) {
    if (!files.length || waiting.push(files) > 1) return;
    try {
      let failed = [];
      for (const batch of waiting) failed = failed.concat(await sendAll(batch));
      status.textContent = failed.length ? `${counted(failed.length, "file")} not uploaded; add them again. ${failed.slice(0, 3).join(" ")}` : "";
      tell({ upload, at: Date.now() });
    } catch (error) {
      status.textContent = describe(error);
    } finally {
      [waiting, bar.hidden] = [[], true];
    }
  }

  const picker = (label, props) => {
    const onchange = () => {
      send([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
      input.value = "";
    };
    const input = el("input", { type: "file", hidden: true, onchange, ...props });
    return [input, button("", { onclick: () => input.click() }, label)];
  };
  const root = el(".uploader", {
    ondragover: (event) => {
      event.preventDefault();
      root.classList.add("over");
    },
    ondragleave: () => root.classList.remove("over"),
    ondrop: async (event) => {
      event.preventDefault();
      root.classList.remove("over");
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      const files = (await Promise.all(entries.map((entry) => filesIn(entry)))).flat();
      send(folders ? files : files.slice(0, 1));
    },
  },
    el("p.prompt", {}, prompt),
    el(".tools", {}, picker(folders ? "Choose files" : "Choose a file", { multiple: folders }), folders && picker("Choose a folder", { webkitdirectory: true })),
    bar, status,
  );
  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
  return { root, update: ({ small }) => root.classList.toggle("small", small) };
}
