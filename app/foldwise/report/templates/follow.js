// Keeps a page up to date while its work is running, by fetching the page again.
// Only the element with the id "live" is replaced, so a half-filled form elsewhere stays as it is.

const PAUSE_MILLISECONDS = 1500;

function pause() {
  return new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
}

// Gives null if the service cannot answer just now.
async function fetchPage() {
  const reply = await fetch(location, { headers: { Accept: "text/html" } }).catch(() => null);
  if (!reply || reply.status >= 500) return null;
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function keepSectionsOpen(shown, fresh) {
  for (const section of shown.querySelectorAll("details[id][open]")) {
    const freshSection = fresh.querySelector(`#${section.id}`);
    freshSection?.setAttribute("open", "");
  }
}

async function follow() {
  while (true) {
    const shown = document.querySelector("#live[data-running]");
    if (!shown) return;

    await pause();
    if (document.hidden) continue;
    const page = await fetchPage();
    if (!page) continue;

    const fresh = page.getElementById("live");
    // The reply is another kind of page, such as an error or the form to sign in.
    if (!fresh) return location.reload();

    keepSectionsOpen(shown, fresh);
    if (fresh.outerHTML !== shown.outerHTML) shown.replaceWith(fresh);
  }
}

follow();
