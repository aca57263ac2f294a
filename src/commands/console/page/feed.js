// Asking the console for something again and again, so that no single answer holds up the next.

/** An answer that has not come by then is asked for again, beside the first request. Each further wait is doubled. */
const PATIENCE_MS = 3000;
/** Between searches the page rests for so many times as long as the last one took, up to the longest. */
const REST = 4;
const LONGEST_REST_MS = 4000;

export class Refusal extends Error {
  /** @type {number} 0 if there was no answer. */
  status;

  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
export async function get(path, signal) {
  const secret = sessionStorage.getItem("token");
  const headers = secret === null ? undefined : { Authorization: `Bearer ${secret}` };
  try {
    const response = await fetch(`api/v1/${path}`, { headers, signal });
    if (response.ok) return await response.json();
    if (response.status !== 401) throw new Refusal(response.status, (await response.text()).trim());
    throw new Refusal(401, secret === null ? "This console needs its token." : "That is not the token.");
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The run does not answer.");
  }
}

/**
 * Keeps one part of the page up to date with a search.
 * @template T
 */
export class Feed {
  #path = "";
  /** What the output was like when the answer on show was asked for; `null` if it must be asked for again. */
  #shown = /** @type {string | null} */ (null);
  /** The requests on their way, the oldest first. */
  #pending = /** @type {AbortController[]} */ ([]);
  #notBefore = 0;
  #receive;

  /** @param {(outcome: T | Refusal) => void} receive */
  constructor(receive) {
    this.#receive = receive;
  }

  /** Drops all requests. The next one goes out at once. */
  reset() {
    for (const request of this.#pending.splice(0)) request.abort();
    [this.#path, this.#shown, this.#notBefore] = ["", null, 0];
  }

  /**
   * @param {string} path
   * @param {string} output It changes whenever the answer may.
   */
  async follow(path, output) {
    if (path !== this.#path) this.reset();
    const [began, request] = [performance.now(), new AbortController()];
    if (output === this.#shown || began < this.#notBefore) return;
    this.#path = path;
    this.#notBefore = began + PATIENCE_MS * 2 ** this.#pending.length;
    this.#pending.push(request);
    const outcome = /** @type {T | Refusal} */ (await get(path, request.signal).catch((refusal) => refusal));
    if (request.signal.aborted) return;
    for (const earlier of this.#pending.splice(0, this.#pending.indexOf(request) + 1)) earlier.abort();
    const mayPass = outcome instanceof Refusal && ![400, 404].includes(outcome.status);
    this.#shown = mayPass ? null : output;
    const now = performance.now();
    if (this.#pending.length === 0) this.#notBefore = now + Math.min((now - began) * REST, LONGEST_REST_MS);
    this.#receive(outcome);
  }
}
