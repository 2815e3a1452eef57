// Confirms an action, sends it, and shows the controller's answer. The request is copied from the button when the user
// presses it, so it stays bound to the build that was on the screen.

const dialog = document.querySelector('dialog');
const [title, effect, answer, close, confirm] = ['title', 'effect', 'answer', 'close', 'confirm'].map((name) =>
  document.getElementById(`dialog-${name}`),
);
// shown is the action in the dialog. An answer to an earlier one is dropped.
let shown;

async function post({ address, verb, value }, dryRun) {
  const body = new URLSearchParams({ verb, value, ...(dryRun && { 'dry-run': 'true' }) });
  try {
    const reply = await fetch(address, { method: 'POST', body });
    return reply.ok ? await reply.json() : { message: await reply.text() };
  } catch {
    return { message: 'The dashboard gave no answer. The request may have been made, so look at the history.' };
  }
}

async function send(action, dryRun) {
  close.focus();
  confirm.hidden = true;
  close.textContent = dryRun ? 'Cancel' : 'Close';
  answer.className = '';
  answer.textContent = dryRun ? 'Counting, in a dry run.' : 'Waiting for the controller.';
  const { accepted, message } = await post(action, dryRun);
  if (action !== shown) return;
  answer.className = accepted ? 'accepted' : 'refused';
  answer.textContent = accepted ? message : `Not done: ${message}`;
  confirm.hidden = !(dryRun && accepted);
  effect.hidden = confirm.hidden;
}

document.querySelector('main').addEventListener('click', ({ target }) => {
  const button = target.closest('button[data-verb]');
  if (!button) return;
  const action = (shown = { ...button.dataset });
  title.textContent = confirm.textContent = button.textContent;
  effect.textContent = action.effect;
  answer.textContent = answer.className = '';
  close.textContent = 'Cancel';
  confirm.hidden = effect.hidden = false;
  dialog.showModal();
  if (action.verb === 'move') send(action, true);
  else if (!action.effect) send(action, false);
});

confirm.addEventListener('click', () => send(shown, false));
