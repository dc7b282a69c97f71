/** A refresh spends the old token, so a run that exits before the new one is in auth.json loses the login. */
let saving: Promise<unknown> = Promise.resolve();

export function savedBeforeExit<Result>(refresh: Promise<Result>): Promise<Result> {
  saving = Promise.allSettled([saving, refresh]);
  return refresh;
}

export const loginsSaved = (): Promise<unknown> => saving;
