// Controls and charts change the URL, and nothing else. The server turns the URL into the page.
(() => {
  let drawn = new URLSearchParams(); // the query that the page on screen was drawn from

  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

  function replaceKey(query, key, values) {
    if (same(values, query.getAll(key))) return;
    query.delete(key);
    for (const text of values) query.append(key, text);
  }

  function go(href, how = "pushState") {
    const target = new URL(href, location.href);
    if (target.href === location.href) return;
    if (target.pathname !== location.pathname) scrollTo(0, 0);
    history[how]({}, "", target);
    window.dispatchEvent(new CustomEvent("_dashprivate_pushstate"));
  }

  // A slider whose stops are uneven goes on to the nearest one in the direction of the move.
  function snapped(key, value) {
    const slider = document.querySelector(`.slider[data-key="${CSS.escape(key)}"]`)?.dataset;
    if (!slider) return value;
    const from = Number(new URLSearchParams(location.search).get(key) ?? slider.at);
    const ahead = slider.stops.split(" ").map(Number).filter((stop) => Math.sign(stop - from) === Math.sign(value - from));
    return ahead.sort((a, b) => Math.abs(a - value) - Math.abs(b - value))[0] ?? from;
  }

  // Each edit is a control's id and its value.
  function write(edits) {
    const query = new URLSearchParams(location.search);
    const before = query.toString();
    for (const [id, value] of edits) {
      const key = decodeURIComponent(id.key);
      if (key === "@") {
        for (const own of ["k", "edit", "page"]) query.delete(own);
        return go(value.replace(/\?$/, query.size ? `?${query}` : ""));
      }
      const values = [snapped(key, value) ?? []].flat().map(String).filter((text) => text !== "");
      replaceKey(query, key, id.adds ? [...new Set([...query.getAll(key), ...values])] : values);
    }
    if (query.toString() === before) return;
    query.delete("page");
    go(location.pathname + (query.size ? `?${query}` : ""));
  }

  // A link was drawn before any edit that the server has yet to answer, so it gets those edits now.
  function withEdits(href) {
    const target = new URL(href, location.href);
    const current = new URLSearchParams(location.search);
    for (const key of new Set([...drawn.keys(), ...current.keys()])) {
      const edited = !same(drawn.getAll(key), current.getAll(key));
      const inherited = same(target.searchParams.getAll(key), drawn.getAll(key));
      if (edited && inherited) replaceKey(target.searchParams, key, current.getAll(key));
    }
    return target.href;
  }

  // Text boxes write through the browser's own event, which comes before the click that took their focus.
  document.addEventListener("change", ({ target }) => {
    if (!target.matches(".control input[id^='{']")) return;
    write([[JSON.parse(target.id), target.value]]);
  });

  document.addEventListener(
    "click",
    (event) => {
      const link = event.target.closest("main a, .run-pages a");
      if (!link?.href || event.ctrlKey || event.metaKey || event.shiftKey) return;
      if (withEdits(link.href) === link.href && link.pathname !== location.pathname) return;
      event.preventDefault();
      event.stopPropagation();
      if (link.pathname.includes("/api/")) location.assign(withEdits(link.href));
      else go(withEdits(link.href));
    },
    { capture: true },
  );

  // A poll redraws the page, which would wipe what is being typed or chosen.
  let isBusy = false;
  setInterval(() => {
    const busy = Boolean(document.querySelector(".dash-dropdown-content, .menu[open], .control input[type=text]:focus"));
    if (busy !== isBusy) dash_clientside.set_props("poll", { max_intervals: (isBusy = busy) ? 0 : -1 });
  }, 100);

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.coverlens = {
    ...window.dash_clientside.coverlens,
    go,
    withEdits,

    refresh() {
      dash_clientside.set_props("poll", { n_intervals: Date.now() });
    },

    writeControls() {
      const changed = dash_clientside.callback_context.triggered.filter(({ prop_id }) => prop_id.startsWith("{"));
      write(changed.map(({ prop_id, value }) => [JSON.parse(prop_id.slice(0, prop_id.lastIndexOf("."))), value]));
    },

    followClick() {
      const href = dash_clientside.callback_context.triggered[0]?.value?.points[0]?.customdata;
      if (typeof href === "string" && href) go(withEdits(href));
    },

    afterRender({ title, query, redirect, mended, notice }) {
      const calibration = drawn.get("calibrate");
      drawn = new URLSearchParams(query);
      // The reader keeps their place, except that a calibration's answer is at the top.
      if (calibration !== drawn.get("calibrate")) {
        document.activeElement.blur();
        requestAnimationFrame(() => scrollTo(0, 0));
      }
      document.title = `${title} · Coverlens`;
      // Replaced, so that Back does not return to a finished job and bounce forward again.
      if (redirect) go(redirect, "replaceState");
      if (mended) go(mended, "replaceState");
      if (notice) dash_clientside.coverlens.say(notice, true);
      requestAnimationFrame(() => {
        const tab = document.querySelector(".run-pages [aria-current]");
        tab?.parentElement.scrollTo({ left: tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2 });
      });
    },
  };
})();
