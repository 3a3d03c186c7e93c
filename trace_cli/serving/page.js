"use strict";
const AT_ONCE = 2;
const find = (id) => document.getElementById(id);
const waiting = [];
let running = 0, added = 0, finished = 0;

async function cardOf(file) {
  const token = find("token")?.value.trim();
  const headers = { "Content-Type": "application/octet-stream", ...(token && { Authorization: `Bearer ${token}` }) };
  for (;;) {
    const reply = await fetch(`card?${new URLSearchParams({ id: file.name })}`, { method: "POST", headers, body: file });
    if (reply.headers.get("Content-Type")?.startsWith("text/html")) return reply.text();
    if (reply.status === 401) throw new Error("Enter the server's token, and add the file again.");
    if (reply.status !== 429) throw new Error((await reply.json()).detail);
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}

async function work() {
  running++;
  while (waiting.length) {
    const [file, place] = waiting.shift();
    try {
      place.outerHTML = await cardOf(file);
    } catch (error) {
      const cause = error instanceof TypeError ? "It could not be sent: it is a folder, or the server is gone." : error.message;
      place.className = "notice";
      place.textContent = `${file.name} was not judged. ${cause}`;
    }
    finished++;
    count();
  }
  running--;
}

function count() {
  find("status").textContent = `${finished} of ${added} done.`;
}

function add(files) {
  const places = [...files].map((file) => {
    const place = Object.assign(document.createElement("p"), { className: "small", textContent: `${file.name}…` });
    waiting.push([file, place]);
    return place;
  });
  find("cards").prepend(...places);
  added += places.length;
  count();
  while (running < AT_ONCE && waiting.length) work();
}

find("picker").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") add(event.dataTransfer.files);
  });
}
