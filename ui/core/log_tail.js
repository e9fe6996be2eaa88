/* The end of a task's log, followed as it grows. */
import { bytesOf, path, queryText } from "./api.js";
import { follow } from "./stream.js";

const TAIL_BYTES = 256 * 1024;
/* Text is kept in blocks of whole lines, so that a new line makes the browser lay out only the last. */
const BLOCK_LENGTH = 8 * 1024;
const BLOCKS_MAX = 128;

export class LogTail {
  /** @type {{number: number, text: string}[]} */
  blocks = [];
  /** Whether there was more before the first block. */
  isPartial = false;
  isOpen = false;
  failure = "";
  #decoder = new TextDecoder();
  #isAtStart = true;

  /** @param {{id: string, task: string, type: string}} log @param {AbortSignal} signal @param {() => void} changed */
  constructor({ id, task, type }, signal, changed) {
    const query = queryText({ task, type, follow: true, origin: "end", offset: TAIL_BYTES });
    follow(path`/v1/client/fs/logs/${id}` + query, signal, {
      opened: () => {
        this.isOpen = this.#isAtStart = true;
        this.failure = "";
        changed();
      },
      line: (line) => {
        this.#take(JSON.parse(line));
        changed();
      },
      failed: (error) => {
        this.failure = error.message;
        changed();
      },
    });
  }

  /** @param {Api.LogFrame} frame */
  #take({ Data, Offset = 0 }) {
    if (!Data) return;
    let bytes = bytesOf(Data);
    // Each connection sends the tail anew, from the middle of a line.
    if (this.#isAtStart) {
      this.#isAtStart = false;
      this.#decoder = new TextDecoder();
      this.blocks = [];
      this.isPartial = Offset > bytes.length;
      if (this.isPartial) bytes = bytes.subarray(bytes.indexOf(0x0a) + 1);
    }
    this.#append(this.#decoder.decode(bytes, { stream: true }));
  }

  /** @param {string} more */
  #append(more) {
    let { number, text } = this.blocks.pop() ?? { number: 0, text: "" };
    for (text += more; text.length > BLOCK_LENGTH; number++) {
      const end = text.lastIndexOf("\n", BLOCK_LENGTH) + 1 || BLOCK_LENGTH;
      this.blocks.push({ number, text: text.slice(0, end) });
      text = text.slice(end);
    }
    this.blocks.push({ number, text });
    if (this.blocks.splice(0, this.blocks.length - BLOCKS_MAX).length > 0) this.isPartial = true;
  }
}
