// Draws the figures and unfolds the tables.
"use strict";

for (const button of document.querySelectorAll("button.more")) {
  button.addEventListener("click", () => {
    for (const row of button.parentElement.querySelectorAll("tr[hidden]")) row.hidden = false;
    button.remove();
  });
}

const figureData = document.getElementById("figure-data");
if (figureData) {
  const places = document.querySelectorAll(".figure");
  const options = { responsive: true, displaylogo: false, showSendToCloud: false };
  JSON.parse(figureData.textContent).forEach((figure, number) => {
    Plotly.newPlot(places[number], figure.data, figure.layout, options);
  });
}
