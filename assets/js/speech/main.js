// The Speech tab, on the markup of assets/html/speech.html. Gradio runs this with `element`, `props` and `server`.
import { Captions } from "./captions.js";
import { Library } from "./library.js";
import { Options } from "./options.js";
import { Panel } from "./panel.js";
import { Queue } from "./queue.js";
import { Recordings } from "./recordings.js";
import { SavedList } from "./saved.js";
import { Server } from "./server.js";
import { Sources } from "./sources.js";

const connection = new Server(server, props.uploadMb);
const library = new Library();
const recordings = new Recordings(connection);
const queue = new Queue(connection, library, recordings);
const captions = new Captions(connection, library, recordings);
const options = new Options(element.querySelector(".options form"), props);
const services = { server: connection, library, recordings, queue, captions, options };

new Sources(element.querySelector(".sources"), services, props.examples);
new Panel(element.querySelector(".editor"), services, props);
new SavedList(element.querySelector(".saved"), services);

library.load().then(() => {
  queue.resume();
  captions.resume();
});
connection.call("features").then(
  (features) => options.offer(features),
  () => {}, // the model's banner says why it is not available
);
