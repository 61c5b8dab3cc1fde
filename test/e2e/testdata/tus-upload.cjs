// @ts-check
// Uploads a file with tus-js-client, in chunks and with that library's own retries.
// Usage: UPLOAD_TOKEN=... node tus-upload.cjs ENDPOINT FILE CA_FILE SERVER_NAME
const fs = require("node:fs");
const tus = require("tus-js-client");

/** @type {string[]} */
const [endpoint, file, caFile, servername] = process.argv.slice(2);

new tus.Upload(fs.readFileSync(file), {
  endpoint,
  chunkSize: 4 << 20,
  metadata: { filename: "disk.raw" },
  headers: { Authorization: `Bearer ${process.env.UPLOAD_TOKEN}` },
  httpStack: new tus.DefaultHttpStack({ ca: fs.readFileSync(caFile), servername }),
  /** @param {Error} error */
  onError(error) {
    console.error(error.message);
    process.exitCode = 1;
  },
  onSuccess() {
    console.log("done");
  },
}).start();
