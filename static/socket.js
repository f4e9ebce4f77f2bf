// A WebSocket that comes back after a break, until its run has ended.

const REFUSED = 4403;
const MOST_WAIT_MS = 10_000;

// `path` is asked anew for each connection, so that it resumes from the last row received.
export function keepConnected({ path, onNews, onState }, failures = 0) {
  const url = new URL(path(), location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  let ended = false;
  socket.onmessage = (message) => {
    const news = JSON.parse(message.data);
    failures = 0;
    ended = news.ended;
    onNews(news);
    onState(ended ? "" : "Live");
    if (ended) socket.close();
  };
  socket.onclose = ({ code }) => {
    if (ended) return;
    if (code === REFUSED) return onState("Stopped; reload the page");
    onState("Reconnecting…");
    const wait = Math.min(500 * 2 ** failures, MOST_WAIT_MS);
    setTimeout(() => keepConnected({ path, onNews, onState }, failures + 1), wait);
  };
}
