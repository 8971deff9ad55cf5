// Copying a link, uploading a file, and buttons that change the store. Any refusal is shown on the page.
(() => {
  let hiding;

  function say(text, isProblem = false, link = null) {
    const message = document.getElementById("message");
    message.replaceChildren(...[text, link && " ", link].filter(Boolean));
    message.className = isProblem ? "problem" : "";
    clearTimeout(hiding);
    if (!isProblem) hiding = setTimeout(() => say(""), 3000 + 40 * text.length);
  }

  function withKeys(address, keys) {
    const target = new URL(address, location.href);
    for (const [key, value] of new URLSearchParams(keys)) target.searchParams.append(key, value);
    return target.href;
  }

  function signInLink() {
    const root = new URL(document.querySelector(".brand").href).pathname;
    const href = `${root}sign-in/${location.pathname.slice(root.length)}${location.search}`;
    return Object.assign(document.createElement("a"), { href, textContent: "Sign in" });
  }

  function post(address, file, back, key) {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.responseType = "json";
    if (file) request.upload.onprogress = (sent) => say(`Uploading: ${Math.round((100 * sent.loaded) / sent.total)}%`);
    request.onerror = () => say("The server could not be reached, or it cut the request short.", true);
    request.onload = () => {
      const answer = request.response ?? {};
      const { go, refresh } = dash_clientside.coverlens;
      if (request.status !== 200) {
        if (request.status === 404) refresh(); // the page will show what has gone, and the way on
        const refusal = answer.error ?? `Refused: ${request.status} ${request.statusText}`;
        return say(refusal, true, request.status === 401 && signInLink());
      }
      if (answer.confirm) return confirm(answer.confirm) && post(withKeys(address, { confirmed: 1 }));
      if (back) go(withKeys(back, { [key]: answer.upload }));
      else if (answer.load) location.assign(answer.load);
      else if (answer.go) go(answer.go);
      else if (answer.list && answer.list !== location.pathname) go(answer.list);
      else refresh();
      say(answer.said ?? "");
    };
    request.send(file);
  }

  function press({ post: address, confirm: question, ask, answer, form }) {
    document.querySelector(".menu[open]")?.removeAttribute("open");
    const name = ask && prompt(ask, answer);
    if (name === null || (question && !confirm(question))) return;
    // The URL is the form, so it is read now rather than when the button was drawn.
    post(withKeys(address, form ? location.search : ask ? { name } : {}));
  }

  let chooser; // the button that opened the file dialogue

  function upload(file, zone = document.querySelector("[data-upload]")?.dataset) {
    if (!zone || !file) return;
    if (file.size > Number(zone.limit)) return say(zone.refusal, true);
    post(withKeys(zone.upload, { name: file.name }), file, zone.back, zone.key);
  }

  async function copy(path) {
    const href = dash_clientside.coverlens.withEdits(path);
    try {
      await navigator.clipboard.writeText(href);
      say("Link copied. It will always open this view.");
    } catch {
      prompt("Copy this link:", href); // the clipboard is closed to plain-HTTP sites
    }
  }

  document.addEventListener("click", ({ target, detail }) => {
    if (detail > 1) return; // a double click is one wish
    const button = target.closest("button")?.dataset ?? {};
    if (target.id === "message") say("");
    if (button.copy) copy(button.copy);
    if (button.upload) {
      chooser = { ...button };
      document.getElementById("file").click();
    }
    if (button.post) press(button);
    if (!target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
  });
  document.addEventListener("change", ({ target }) => {
    if (target.id !== "file") return;
    upload(target.files[0], chooser);
    chooser = undefined;
    target.value = "";
  });
  // A message is about the view on which it appeared.
  for (const step of ["_dashprivate_pushstate", "popstate"]) window.addEventListener(step, () => say(""));
  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.coverlens = { ...window.dash_clientside.coverlens, say };

  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  });
})();
