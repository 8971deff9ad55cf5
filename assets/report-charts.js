// Draws the figures that a downloaded report carries.
for (const place of document.querySelectorAll("[data-figure]")) {
  Plotly.newPlot(place, JSON.parse(place.dataset.figure));
}
