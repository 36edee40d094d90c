// This runs before the page is drawn, so that a chosen theme never flashes the other one first.
document.documentElement.classList.add("scripted");
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
