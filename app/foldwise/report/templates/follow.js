// Follows running work. Only the part that changes is replaced, so open sections and half-filled forms stay.
(async () => {
  for (let live; (live = document.querySelector("#live[data-running]")); ) {
    await new Promise((wake) => setTimeout(wake, 1500));
    const reply = document.hidden ? null : await fetch(location, { headers: { Accept: "text/html" } }).catch(() => null);
    if (!reply || reply.status >= 500) continue;
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
    if (!fresh) return location.reload();
    for (const open of live.querySelectorAll("details[id][open]")) fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
    if (fresh.outerHTML !== live.outerHTML) live.replaceWith(fresh);
  }
})();
