/** Keeps what an attempt receives until it is known that the caller is to have it, and from then on passes it on. */
export class Held<Receiver> {
  readonly #events: ((receiver: Receiver) => void)[] = [];
  #receiver: Receiver | undefined;

  get passing(): boolean {
    return this.#receiver !== undefined;
  }

  add(event: (receiver: Receiver) => void): void {
    if (this.#receiver) event(this.#receiver);
    else this.#events.push(event);
  }

  passTo(receiver: Receiver): void {
    // Those that come meanwhile join the end of the list, and so keep their order.
    for (const event of this.#events) event(receiver);
    this.#events.length = 0;
    this.#receiver = receiver;
  }
}
