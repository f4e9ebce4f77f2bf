// The server never sees an address's fragment, so a link to #F12 may arrive on a page that does not hold F12.

const name = location.hash.match(/^#(F\d+)$/)?.[1];
const finding = name && document.getElementById(name);
if (finding) finding.querySelector(".grounds-fold")?.setAttribute("open", "");
else if (name && !new URLSearchParams(location.search).has("finding")) location.replace(`?finding=${name}#${name}`);
