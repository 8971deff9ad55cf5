// The form for a review or a note. A refusal keeps it open, so that nothing typed is lost.
(() => {
  const part = (name) => document.getElementById(`review${name}`);
  let asked;

  function open(button) {
    asked = { ...button.dataset };
    const form = part("").querySelector("form");
    const name = form.reviewer.value || sessionStorage.reviewer || "";
    const wanted = [...asked.fields.split(" "), asked.user ? "" : "reviewer!"];
    form.reset();
    form.reviewer.value = name;
    for (const field of form.querySelectorAll("[name]")) {
      field.required = wanted.includes(`${field.name}!`);
      field.disabled = field.parentElement.hidden = !field.required && !wanted.includes(field.name);
    }
    part("-title").textContent = button.textContent;
    part("-subject").textContent = [asked.subject, asked.user && `As ${asked.user}.`].filter(Boolean).join(" ");
    part("-problem").textContent = "";
    part("").showModal();
  }

  async function submit(form) {
    const body = new URLSearchParams([...new FormData(form), ["view", asked.view]]);
    sessionStorage.reviewer = form.reviewer.value;
    try {
      const answer = await (await fetch(asked.review, { method: "POST", body })).json();
      if (answer.error) return (part("-problem").textContent = answer.error);
      part("").close();
      dash_clientside.coverlens.refresh();
      dash_clientside.coverlens.say(answer.said);
    } catch {
      part("-problem").textContent = "The server could not be reached. Try again.";
    }
  }

  document.addEventListener("click", ({ target }) => {
    if (target.dataset.review) open(target);
    if (target.id === "review-cancel") part("").close();
  });
  document.addEventListener("submit", async (event) => {
    if (!part("").contains(event.target)) return;
    event.preventDefault();
    const button = event.target.querySelector(".primary");
    button.disabled = true; // a double click is one entry
    await submit(event.target);
    button.disabled = false;
  });
})();
