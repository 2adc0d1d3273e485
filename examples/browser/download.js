/** Fetches one of the demo's own files as a `Blob`. `what` names it in the message of a failure. */
export async function download(url, what) {
  const failure = (reason, cause) => new Error(`Cannot download ${what}: ${reason}.`, { cause });
  const broken = (error) => {
    throw failure('the connection failed. Check that the server still runs, and try again', error);
  };
  const response = await fetch(url).catch(broken);
  if (!response.ok) throw failure(`the server answered with status ${response.status}`);
  return response.blob().catch(broken);
}
