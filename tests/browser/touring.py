"""Going through pages in one tab, without loading Streamlit anew for each."""

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.harness.browser import new_page, settled, sign_in

# Keeps the tab's socket at hand, and every reply that its scripts are given.
LISTEN = """
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    window.socket = this;
  }
};
window.replies = [];
const ask = fetch;
window.fetch = (...given) => {
  const reply = ask(...given);
  replies.push(reply.then((each) => each.clone().text()).catch(() => ""));
  return reply;
};"""
# Resolves once the widgets have loaded, and have been answered whatever they went on to ask.
REPLIES = """async () => {
  const heard = [];
  do {
    await Promise.all([...polypdeskWidgets.values()].map((slot) => slot.widget));
    heard.push(...(await Promise.all(replies.splice(0))));
    await new Promise((resolve) => setTimeout(resolve, 60));
  } while (replies.length);
  return heard;
}"""


class Tour:
    """`received` is all that the server has sent to the tab, by socket or in reply."""

    def __init__(self, browser, server, name):
        self.page, self.received, self._runs = new_page(browser, server), [], 0
        self.page.add_init_script(LISTEN)
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._heard))
        self.page.goto("/")
        sign_in(self.page, name)
        self._wait(0)

    def open(self, path, query=""):
        """Ask for a page as its address does, whether or not the navigation offers it."""
        message, runs = BackMsg(rerun_script={"page_name": path, "query_string": query}), self._runs
        sent = list(message.SerializeToString())
        self.page.evaluate("bytes => socket.send(new Uint8Array(bytes))", sent)
        self._wait(runs)
        assert not self.page.get_by_text("Something went wrong").count(), path

    def _heard(self, data):
        self.received.append(data)
        message = ForwardMsg.FromString(data)
        if message.WhichOneof("type") == "script_finished":
            self._runs += message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY

    def _wait(self, runs):
        for _ in range(3000):
            if self._runs > runs:
                break
            self.page.wait_for_timeout(20)
        assert self._runs > runs, "the page never finished"
        settled(self.page)
        self.received += [text.encode() for text in self.page.evaluate(REPLIES)]
