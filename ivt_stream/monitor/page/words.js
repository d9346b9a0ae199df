// Numbers, times and the service's phrases as the page writes them.

/** A clock that is past the year 2000 counts Unix time. No machine has been on for that long. */
const UNIX_FROM_US = Date.UTC(2000, 0) * 1000;

const twoDigits = (number) => String(number).padStart(2, "0");

/** A phrase of the service's, with a capital letter and an `ending`. */
export function sentence(text, ending = ".") {
  if (!text) return "";
  return text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ending);
}

export const amount = (value, digits, unit) =>
  Number.isFinite(value) ? value.toFixed(digits) + unit : "–";

export const degrees = (value) => amount(value, 2, "°");

export const percent = (share) => amount((share ?? NaN) * 100, 0, "%");

/** A time on the stream's clock: h:mm:ss.ss without empty hours, or the local time of day. */
export function clockText(us, digits = 2) {
  const steps = Math.round(Math.abs(us) / 10 ** (6 - digits));
  const allMinutes = Math.floor(steps / 10 ** digits / 60);
  const seconds = ((steps - allMinutes * 60 * 10 ** digits) / 10 ** digits).toFixed(digits);
  let head = allMinutes;
  if (us >= UNIX_FROM_US) {
    const date = new Date(allMinutes * 60e3);
    head = `${twoDigits(date.getHours())}:${twoDigits(date.getMinutes())}`;
  } else if (allMinutes >= 60) {
    head = `${Math.floor(allMinutes / 60)}:${twoDigits(allMinutes % 60)}`;
  }
  return `${us < 0 ? "−" : ""}${head}:${seconds.padStart(digits ? digits + 3 : 2, "0")}`;
}
