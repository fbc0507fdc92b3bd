/** A browser may refuse storage altogether. The console then works until the page is reloaded. */
export function storedText(area: "localStorage" | "sessionStorage", key: string) {
  return {
    read(): string | undefined {
      try {
        return window[area].getItem(key) ?? undefined;
      } catch {
        return undefined;
      }
    },
    write(text: string | undefined) {
      try {
        if (text === undefined) window[area].removeItem(key);
        else window[area].setItem(key, text);
      } catch {}
    },
  };
}
