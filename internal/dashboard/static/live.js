// Keeps the page up to date. The server renders it, and this changes only the nodes that differ. So the scroll position,
// the focus and open details stay.

const main = document.querySelector('main');
// The server sends something every two seconds.
const silenceLimit = 6000;
let source, timer, freshAt = new Date();

const sameKind = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

function morph(from, to) {
  if (from.isEqualNode(to)) return;
  if (from.nodeType !== Node.ELEMENT_NODE) {
    from.nodeValue = to.nodeValue;
    return;
  }
  for (const name of new Set([...from.getAttributeNames(), ...to.getAttributeNames()])) {
    if (name === 'open') continue; // That is the user's choice.
    if (!to.hasAttribute(name)) from.removeAttribute(name);
    else if (from.getAttribute(name) !== to.getAttribute(name)) from.setAttribute(name, to.getAttribute(name));
  }
  morphChildren(from, to);
}

function morphChildren(from, to) {
  const wanted = new Set([...to.children].map((child) => child.id));
  const byID = new Map([...from.children].filter((child) => child.id).map((child) => [child.id, child]));
  byID.forEach((child, id) => wanted.has(id) || child.remove());
  let next = from.firstChild;
  for (const child of [...to.childNodes]) {
    const old = child.id ? byID.get(child.id) : next;
    const kept = old && sameKind(old, child) ? old : child;
    if (kept !== child) morph(kept, child);
    if (kept === next) next = next.nextSibling;
    else from.insertBefore(kept, next);
  }
  while (next) {
    const rest = next.nextSibling;
    next.remove();
    next = rest;
  }
}

function show(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  const focused = document.activeElement;
  const link = focused.getAttribute('href');
  morphChildren(main, template.content);
  // A row that has moved loses the focus, and one that has changed its list is a new node.
  if (document.activeElement !== focused) {
    const again = focused.isConnected ? focused : link && main.querySelector(`a[href="${CSS.escape(link)}"]`);
    again?.focus({ preventScroll: true });
  }
}

function setStale(cause) {
  if (!cause) freshAt = new Date();
  const text = cause && `Out of date since ${freshAt.toLocaleTimeString()}. ${cause}`;
  const banner = document.getElementById('stale');
  if (banner.textContent !== text) banner.textContent = text;
  document.body.classList.toggle('stale', Boolean(cause));
  document.getElementById('connection').textContent = cause ? 'Disconnected' : 'Live';
}

function lost(retryIn) {
  setStale('The dashboard gets no answer. Is "rollcall dashboard" still running?');
  clearTimeout(timer);
  timer = setTimeout(connect, retryIn);
}

function expectMessage() {
  clearTimeout(timer);
  timer = setTimeout(() => lost(silenceLimit), silenceLimit);
}

// A hidden tab disconnects, because a browser allows only six connections to one server.
function connect() {
  source?.close();
  clearTimeout(timer);
  if (document.hidden) return;
  if (Date.now() - freshAt > silenceLimit && !document.body.classList.contains('stale')) setStale('Connecting.');
  expectMessage();
  source = new EventSource(location.href);
  source.onerror = () => lost(1000);
  source.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    expectMessage();
    if (update.html) show(update.html);
    document.title = `${update.title} · Rollcall`;
    setStale(update.stale);
  };
}

function filter(event) {
  const form = event.target.closest('form[role=search]');
  if (!form || (event.type === 'input' && event.target.type !== 'search')) return;
  if (event.type === 'submit') event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, '', query.size ? `/?${query}` : '/');
  connect();
}

for (const type of ['input', 'change', 'submit']) main.addEventListener(type, filter);
document.addEventListener('visibilitychange', connect);
connect();
