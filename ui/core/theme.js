/* Light or dark: the system's choice, unless the user has made another. */

const KEY = "muster.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return (localStorage.getItem(KEY) ?? (systemIsDark.matches ? "dark" : "light")) === "dark";
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

export function switchTheme() {
  const wantsDark = !isDark();
  if (wantsDark === systemIsDark.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, wantsDark ? "dark" : "light");
  applyTheme();
}
