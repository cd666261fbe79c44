// Accents and letter case play no part, so "educacion" finds "Educación".
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const variables = [...document.querySelectorAll(".variable")].map((element) => {
  const parts = [...element.querySelectorAll("[data-text]")].map((part) => part.textContent);
  return { element, text: plain([element.id, ...parts].join(" ")) };
});
const search = document.getElementById("search");

function filter() {
  const words = plain(search.value).split(/\s+/).filter(Boolean);
  const found = variables.filter(({ text }) => words.every((word) => text.includes(word)));
  const shown = new Set(found);
  for (const variable of variables) {
    variable.element.hidden = !shown.has(variable);
    variable.element.open = words.length > 0 && found.length <= 3;
  }
  for (const entity of document.querySelectorAll(".entity")) {
    entity.hidden = !entity.querySelector(".variable:not([hidden])");
  }
  document.getElementById("found").value = `${found.length} of ${variables.length} variables`;
}

// A link that ends in #search=age opens with that search.
search.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
search.addEventListener("input", filter);
filter();
