// What the pages need beyond links and forms: keys, the theme and live updates.

const POLL_MILLISECONDS = 1000;
const root: HTMLElement = document.documentElement;

function all<Found extends Element = HTMLElement>(selector: string): Found[] {
  return [...document.querySelectorAll<Found>(selector)];
}

function isTyping(): boolean {
  return document.activeElement?.matches('input, select') ?? false;
}

function switchTheme(): void {
  const systemTheme = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme ?? systemTheme) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme);
}

function foldAll(button: HTMLElement): void {
  const folds = [...(button.closest('article')?.querySelectorAll('details') ?? [])];
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
  button.textContent = open ? 'Fold all' : 'Unfold all';
}

function focusItem(step: number): void {
  const items = all('[data-item], summary');
  const current = items.indexOf(document.activeElement as HTMLElement);
  items[Math.max(0, Math.min(items.length - 1, current + step))]?.focus();
}

function onKey(event: KeyboardEvent): void {
  if (event.key === 'Escape') (document.activeElement as HTMLElement | null)?.blur();
  if (isTyping() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === 'j' || event.key === 'k') {
    focusItem(event.key === 'j' ? 1 : -1);
  } else if (event.key === '/') {
    event.preventDefault();
    all('input[type=search]')[0]?.focus();
  } else {
    all('[data-key]').find((element) => element.dataset.key === event.key)?.click();
  }
}

function onClick(event: MouseEvent): void {
  const target = event.target as HTMLElement;
  if (target.matches('[data-theme-switch]')) switchTheme();
  if (target.matches('[data-fold]')) foldAll(target);
}

/** Swaps the content in, and leaves the reader's focus and scrolling where they were. */
function replaceMain(fresh: HTMLElement): void {
  const focused = all('main a').indexOf(document.activeElement as HTMLElement);
  const scrolled = all('.log, .scroll').map((box) => ({
    left: box.scrollLeft,
    top: box.scrollTop + box.clientHeight >= box.scrollHeight - 8 ? 1e9 : box.scrollTop,
  }));
  all('main')[0]?.replaceWith(fresh);
  all('main a')[focused]?.focus({ preventScroll: true });
  all('.log, .scroll').forEach((box, index) => box.scrollTo(scrolled[index] ?? {}));
}

async function fetchPage(): Promise<Document | undefined> {
  const response = await fetch(location.href).catch(() => undefined);
  return response?.ok ? new DOMParser().parseFromString(await response.text(), 'text/html') : undefined;
}

async function keepUpToDate(): Promise<void> {
  let shown = all('main')[0]?.outerHTML;
  while (all('main[data-live]').length > 0) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (document.hidden || isTyping() || getSelection()?.isCollapsed === false) continue;
    const page = await fetchPage();
    for (const warning of all('#offline')) warning.hidden = page !== undefined;
    const fresh = page?.querySelector('main');
    if (page && fresh && fresh.outerHTML !== shown) {
      shown = fresh.outerHTML;
      document.title = page.title;
      replaceMain(fresh);
    }
  }
}

function start(): void {
  const chosenTheme = localStorage.getItem('theme');
  if (chosenTheme) root.dataset.theme = chosenTheme;

  // A cookie has the token by now. Out of the address, it is in no bookmark or screenshot.
  const address = new URL(location.href);
  address.searchParams.delete('token');
  history.replaceState(null, '', address);

  addEventListener('keydown', onKey);
  addEventListener('click', onClick);
  addEventListener('DOMContentLoaded', () => {
    if (!address.searchParams.has('offset')) for (const log of all('.log')) log.scrollTop = log.scrollHeight;
    void keepUpToDate();
  });
}

start();
