// Keeps a page up to date while its work is running, by fetching the page again.
// Only the element with the id "live" is replaced, so a half-filled form elsewhere stays as it is.

const PAUSE_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 30000;
const CONTROLS = "a, button, summary";

function pause() {
  return new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
}

// Gives null if the service cannot answer just now.
async function fetchPage(address) {
  const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) };
  try {
    const reply = await fetch(address, options);
    if (reply.status >= 500) return null;
    return new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return null;
  }
}

// A screen reader says the notice whenever it is set, so it is set only when it changes.
function showNotice(text) {
  const notice = document.getElementById("contact");
  if (notice.textContent !== text) notice.textContent = text;
}

function keepSectionsOpen(shown, fresh) {
  for (const section of shown.querySelectorAll("details[id][open]")) {
    const freshSection = fresh.querySelector(`#${section.id}`);
    freshSection?.setAttribute("open", "");
  }
}

function controlsLike(control, parent) {
  const label = (element) => `${element.getAttribute("href")} ${element.textContent}`;
  return [...parent.querySelectorAll(CONTROLS)].filter((other) => label(other) === label(control));
}

// The keyboard stays on the same link or button. If that has gone, it goes to the start of the new content.
function replaceKeepingFocus(shown, fresh) {
  const focused = document.activeElement;
  const hadFocus = shown.contains(focused);
  const position = controlsLike(focused, shown).indexOf(focused);
  shown.replaceWith(fresh);
  if (hadFocus) (controlsLike(focused, fresh)[position] ?? fresh).focus({ preventScroll: true });
}

async function follow() {
  let lastContact = new Date();
  while (true) {
    const shown = document.querySelector("#live[data-running]");
    if (!shown) return;

    await pause();
    if (document.hidden) continue;
    const page = await fetchPage(shown.dataset.source ?? location);
    if (!page) {
      showNotice(`No contact with the service since ${lastContact.toLocaleTimeString()}. Trying again.`);
      continue;
    }
    lastContact = new Date();
    showNotice("");

    const fresh = page.getElementById("live");
    // The reply is another kind of page, such as an error or the form to sign in.
    if (!fresh) return location.reload();

    fresh.tabIndex = -1;
    keepSectionsOpen(shown, fresh);
    if (!fresh.isEqualNode(shown)) replaceKeepingFocus(shown, fresh);
  }
}

follow();
