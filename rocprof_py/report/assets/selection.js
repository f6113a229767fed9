// What the timeline says of its selection. Names only ever become text nodes.
"use strict";

function timeText(time, resolution = time / 100) {
  const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
  const [scale, unit] = UNITS.find(([size]) => Math.max(time, resolution) >= size) ?? UNITS[3];
  const decimals = Math.max(0, Math.ceil(Math.log10(scale / Math.max(resolution, 1))));
  return `${(time / scale).toFixed(decimals)} ${unit}`;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Returns the panel's content, the events to outline, and the pairs of a call and its work to join.
function describeSelection(data, events, event, kernel) {
  const LISTED = 12;
  const startOf = (event) => timeText(event.begin, Math.min(event.begin / 1000, 1e4));
  const link = (text, view) => Object.assign(element("a", text), { href: `#${new URLSearchParams(view)}` });
  const to = (event, text = data.shortNames[event.name]) => link(text, { [data.key]: event.number });
  const joined = (parts, between) => parts.flatMap((part, n) => (n ? [between, part] : [part]));
  const counted = (found) => `${found.count.toLocaleString("en")}, for ${timeText(found.total)} on the GPU`;
  const listed = (found, label) => [
    ...joined(found.first.slice(0, LISTED).map((one) => to(one, label(one))), ", "),
    found.count > LISTED ? ", …" : "",
  ];
  const lines = [];
  const say = (term, ...parts) => lines.push(element("dt", term), element("dd", ...parts));
  const found = { marked: [], pairs: [] };
  const name = event ? event.name : kernel;
  let dispatches = null;

  if (!event) {
    dispatches = events.dispatchesOf(kernel);
    if (!dispatches.count) return { ...found, content: [] };
  }
  say(event ? { api: "Call", mpi: "Call" }[event.row.style] ?? event.row.style : "Kernel", element("code", data.names[name]));
  if (event) {
    const ids = [event.dispatch >= 0 && `dispatch ${event.dispatch}`, event.correlation >= 0 && `correlation id ${event.correlation}`];
    say("Time", [`${timeText(event.length)}, from ${startOf(event)}`, ...ids.filter(Boolean)].join(" · "));
    const call = event.row.isWork ? events.numbered(event.launch) : null;
    if (call) {
      const lead = event.begin - call.begin;
      say("Launched by", to(call), ` at ${startOf(call)}${lead > 0 ? `, ${timeText(lead)} before it began` : ""}`);
      found.pairs.push([call, event]);
    } else if (event.row.isWork) {
      const absent = `Its launch is not in the trace. ${data.hasCalls ? "No traced call has its correlation id." : data.callsRemedy}`;
      say("Launched by", event.launch === NOT_TRACED ? absent : "Its launch is in the trace, but not among this page's events.");
    }
    const host = event.row.isWork ? call : event;
    const open = host ? events.around(host) : [];
    for (const [style, term] of [["operator", "Operators"], ["range", "Ranges"]]) {
      const own = open.filter((one) => one.row.style === style);
      if (own.length) say(term, ...joined(own.map((one) => to(one)), " › "));
    }
    if (["api", "range", "operator"].includes(event.row.style)) {
      const work = events.launchedBy(event);
      const label = (one) => `${data.shortNames[one.name]} at ${startOf(one)}`;
      say("Launched", ...(work.count ? [`${counted(work)}: `, ...listed(work, label)] : ["No kernel or copy on this page."]));
      found.pairs.push(...work.first.map((one) => [events.numbered(one.launch), one]));
    }
    found.marked.push(event, ...open, ...found.pairs.flat());
  } else {
    say("Dispatches", `${counted(dispatches)}, at `, ...listed(dispatches, startOf));
    say("Longest", to(dispatches.longest, `${timeText(dispatches.longest.length)} at ${startOf(dispatches.longest)}`));
  }
  const further = [];
  if (found.pairs.length) {
    const all = [event, ...found.pairs.flat()];
    const [first, last] = [Math.min(...all.map((one) => one.begin)), Math.max(...all.map((one) => one.end))];
    const margin = (last - first) / 10;
    further.push(link("Zoom to these", { view: `${Math.round(first - margin)}:${Math.round(last + margin)}` }));
  }
  if (event?.row.style === "kernel") further.push(link("All its dispatches", { kernel: name, [data.key]: "" }));
  if ((!event || event.row.style === "kernel") && document.querySelector(`[data-kernel="${name}"]`)) {
    further.push(link("The kernel in depth", { kernel: name, at: "in-depth" }));
  }
  if (further.length) say("", ...joined(further, " · "));
  return { ...found, content: lines };
}
