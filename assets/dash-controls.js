// Dash's dropdown takes focus through an input that is hidden from screen readers, and neither it nor the slider
// knows its label. The stylesheet removes that input; this makes the button itself a named tab stop.
new MutationObserver(() => {
  for (const control of document.querySelectorAll(".control :is(button.dash-dropdown, [role=slider])")) {
    const label = control.closest(".control").querySelector(".label").textContent;
    const name = control.matches("button") ? `${label}: ${control.textContent}` : label;
    if (control.getAttribute("aria-label") === name) continue;
    control.tabIndex = 0;
    control.removeAttribute("aria-labelledby");
    control.setAttribute("aria-label", name);
  }
}).observe(document.body, { childList: true, characterData: true, subtree: true });

// After each key, Dash's text box puts the caret back on a timer, which scrambles keys that come faster: 2012 → 2021.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".dash-input-element")) target.setSelectionRange = () => {};
});
