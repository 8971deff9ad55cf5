// Controls and charts change the URL, and nothing else. The server turns the URL into the page.
window.dash_clientside = window.dash_clientside || {};

window.dash_clientside.coverlens = {
  go(href) {
    const target = new URL(href, location.href);
    if (target.href === location.href) return;
    history.pushState({}, "", target);
    window.dispatchEvent(new CustomEvent("_dashprivate_pushstate"));
  },

  refresh() {
    dash_clientside.set_props("poll", { n_intervals: Date.now() });
  },

  writeControls() {
    const { go } = dash_clientside.coverlens;
    const query = new URLSearchParams(location.search);
    const before = query.toString();
    for (const { prop_id, value } of dash_clientside.callback_context.triggered) {
      if (!prop_id.startsWith("{")) continue;
      const id = JSON.parse(prop_id.slice(0, prop_id.lastIndexOf(".")));
      const key = decodeURIComponent(id.key);
      if (key === "@") return go(value);
      const values = [value ?? []].flat().map(String).filter((text) => text !== "");
      if (id.adds) values.unshift(...query.getAll(key));
      if (JSON.stringify(values) === JSON.stringify(query.getAll(key))) continue;
      query.delete(key);
      for (const text of values) query.append(key, text);
    }
    if (query.toString() === before) return;
    query.delete("page");
    go(location.pathname + (query.size ? `?${query}` : ""));
  },

  followClick() {
    const href = dash_clientside.callback_context.triggered[0]?.value?.points[0]?.customdata;
    if (typeof href === "string" && href) dash_clientside.coverlens.go(href);
  },

  afterRender({ title, redirect }) {
    document.title = `${title} · Coverlens`;
    // Replaced, so that Back does not return to a finished job and bounce forward again.
    if (redirect) location.replace(redirect);
    requestAnimationFrame(() =>
      document.querySelector(".run-pages [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" }),
    );
  },
};
