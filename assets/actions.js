// Copying a link, uploading a file, and buttons that change the store. Any refusal is shown on the page.
(() => {
  let hiding;

  function say(text, isProblem = false) {
    const message = document.getElementById("message");
    message.textContent = text;
    message.className = isProblem ? "problem" : "";
    clearTimeout(hiding);
    if (!isProblem) hiding = setTimeout(() => (message.textContent = ""), 3000);
  }

  function post(address, file) {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.responseType = "json";
    if (file) request.upload.onprogress = (sent) => say(`Uploading: ${Math.round((100 * sent.loaded) / sent.total)}%`);
    request.onerror = () => say("The server could not be reached, or it cut the request short.", true);
    request.onload = () => {
      const answer = request.response ?? {};
      if (request.status !== 200) return say(answer.error ?? `Refused: ${request.status} ${request.statusText}`, true);
      say("");
      if (answer.load) location.assign(answer.load);
      else if (answer.go) dash_clientside.coverlens.go(answer.go);
      else dash_clientside.coverlens.refresh();
    };
    request.send(file);
  }

  function upload(file) {
    const zone = document.querySelector("[data-upload]")?.dataset;
    if (!zone || !file) return;
    if (file.size > Number(zone.limit)) return say(zone.refusal, true);
    post(`${zone.upload}?${new URLSearchParams({ name: file.name })}`, file);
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
    if (button.upload) document.getElementById("file").click();
    // The URL is the form, so it is read now rather than when the button was drawn.
    if (button.post && (!button.confirm || confirm(button.confirm))) post(button.post + location.search);
  });
  document.addEventListener("change", ({ target }) => {
    if (target.id !== "file") return;
    upload(target.files[0]);
    target.value = "";
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  });
})();
