// A page that cannot be fetched must not leave the old figures looking current. This says so, and keeps trying.
(() => {
  const send = window.fetch;
  const LONGEST_PAUSE = 5000;
  let latest = 0;
  let isStep = false; // false while the address is still the link that was opened
  window.addEventListener("_dashprivate_pushstate", () => (isStep = true), { capture: true });

  function pause(milliseconds) {
    return new Promise((resume) => {
      setTimeout(resume, milliseconds);
      window.addEventListener("online", resume, { once: true });
    });
  }

  function showOffline(isOffline) {
    document.body.classList.toggle("offline", isOffline);
    document.getElementById("offline").textContent = isOffline
      ? "The server cannot be reached, so what is shown is from before your last change. Trying again…"
      : "";
  }

  window.fetch = async (address, options) => {
    if (!String(address).includes("_dash-update-component")) return send(address, options);
    const own = ++latest;
    const headers = { ...options.headers, ...(isStep && { "X-Coverlens-Step": "1" }) };
    for (let wait = 500; own === latest; wait = Math.min(2 * wait, LONGEST_PAUSE)) {
      try {
        const response = await send(address, { ...options, headers });
        if (response.status < 500) {
          await response.clone().arrayBuffer(); // the line may be cut halfway
          if (own === latest) showOffline(false);
          return response;
        }
      } catch {}
      if (own === latest) showOffline(true);
      await pause(wait);
    }
    return new Response(null, { status: 204 }); // a later request has taken over
  };
})();
