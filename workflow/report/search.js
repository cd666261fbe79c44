// The address holds the filter, as in #search=age or #doubtful, so that it can be passed on.
const search = document.getElementById("search");
const onlyDoubtful = document.getElementById("only-doubtful");
const results = document.getElementById("results");

// Accents and letter case play no part, so "educacion" finds "Educación".
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const variables = [...document.querySelectorAll(".variable")].map((element) => {
  const parts = [...element.querySelectorAll("[data-text]")].map((part) => part.textContent);
  const text = plain([element.parentElement.dataset.entity, element.id, ...parts].join(" "));
  return { element, text, button: element.querySelector("button") };
});

function filter() {
  const words = plain(search.value).split(/\s+/).filter(Boolean);
  for (const { element, text } of variables) {
    const isWanted = !onlyDoubtful.checked || "doubtful" in element.dataset;
    element.hidden = !(isWanted && words.every((word) => text.includes(word)));
  }
  for (const entity of document.querySelectorAll(".entity")) {
    entity.hidden = !entity.querySelector(".variable:not([hidden])");
  }
  const found = variables.filter(({ element }) => !element.hidden).length;
  for (const { button } of variables) {
    button.setAttribute("aria-expanded", words.length > 0 && found <= 3);
  }
  // A printed page has no box, so this line says what was searched for.
  const output = document.getElementById("found");
  output.value = `${found} of ${variables.length} variables`;
  output.dataset.filter =
    (onlyDoubtful.checked ? ", only doubtful ones" : "") +
    (words.length ? `, found by “${search.value.trim()}”` : "");
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  search.value = address.get("search") ?? "";
  onlyDoubtful.checked = address.has("doubtful");
  filter();
  const [id] = address.keys();
  const target = document.getElementById(id);
  if (address.has("search") || address.has("doubtful")) {
    results.scrollIntoView();
  } else if (target) {
    target.querySelector(":scope > tr button")?.setAttribute("aria-expanded", true);
    target.scrollIntoView();
  }
}

function writeAddress() {
  const parts = [
    ...(search.value ? [new URLSearchParams({ search: search.value })] : []),
    ...(onlyDoubtful.checked ? ["doubtful"] : []),
  ];
  history.replaceState(null, "", `#${parts.join("&") || "codebook"}`);
  filter();
  results.scrollIntoView();
}

for (const { button } of variables) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") !== "true");
  });
}
search.addEventListener("input", writeAddress);
onlyDoubtful.addEventListener("change", writeAddress);
addEventListener("hashchange", readAddress);
// A link to the address that is already open fires no event.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.hash === location.hash) readAddress();
});
readAddress();
