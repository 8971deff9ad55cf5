// Redrawing a page's charts takes ten times as long as its text, and Dash does both before the browser may paint.
// So a redraw waits for the text to show, and each chart takes its own turn.
document.addEventListener(
  "load",
  ({ target }) => {
    if (!target.src?.includes("plotly.min.js")) return;
    const redraw = Plotly.react;
    const painted = () => new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
    let turn = Promise.resolve();
    Plotly.react = (place, figure) => {
      if (!place.querySelector(".main-svg")) return redraw(place, figure);
      const drawn = turn.then(painted).then(() => place.isConnected && redraw(place, figure));
      turn = drawn.catch(() => {});
      return drawn;
    };
  },
  { capture: true },
);
