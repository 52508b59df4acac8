// Requests to the server, and the form for its token.

const form = document.getElementById("sign-in");
const field = document.getElementById("token");

export const NO_ANSWER = "the server does not answer";

// The answer's JSON with its `status`, which is 0 if there was no answer: then it may have `timedOut`.
export async function ask(path, milliseconds, options = {}) {
  const signal = AbortSignal.timeout(milliseconds);
  const token = sessionStorage.getItem("token");
  try {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { ...options, signal, headers });
    if (token === sessionStorage.getItem("token")) showVerdict(token, response.status !== 401);
    else if (response.status === 401) return ask(path, milliseconds, options);
    const answer = await response.json().catch((error) => {
      if (response.ok) throw error;
      return { error: `the server answered ${response.status} ${response.statusText}` };
    });
    return { ...answer, status: response.status };
  } catch {
    return { status: 0, error: NO_ANSWER, timedOut: signal.aborted };
  }
}

// Waits, but no longer than until a token is entered.
export function pause(milliseconds) {
  return new Promise((resolve) => {
    const signal = AbortSignal.timeout(milliseconds);
    form.addEventListener("submit", resolve, { signal });
    setTimeout(resolve, milliseconds);
  });
}

function showVerdict(token, accepted) {
  const wasHidden = form.hidden;
  form.hidden = accepted;
  if (accepted) {
    field.value = "";
  } else {
    tell(token ? "That token is wrong." : "Enter the server's token.", Boolean(token));
    if (wasHidden) field.focus();
  }
}

function tell(message, failed) {
  const status = form.querySelector(".status");
  if (status.textContent !== message) status.textContent = message;
  form.classList.toggle("failed", failed);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // A header holds only ASCII, and so does a token.
  sessionStorage.setItem("token", field.value.trim().replace(/[^!-~]/g, "?"));
  field.value = "";
  tell("Checking…", false);
});
