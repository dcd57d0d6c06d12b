// Writes a zip file. The browser compresses, and its gzip ends with the CRC-32 that zip needs.

const UTF8_NAMES = 1 << 11;
const DEFLATE = 8;

export async function deflate(blob) {
  const stream = blob.stream().pipeThrough(new CompressionStream("gzip"));
  const gzip = await new Response(stream).arrayBuffer();
  return { data: gzip.slice(10, -8), crc: new DataView(gzip.slice(-8)).getUint32(0, true) };
}

const u16 = (...numbers) => Uint16Array.from(numbers);
const u32 = (...numbers) => Uint32Array.from(numbers);

function dosTimeAndDate(when) {
  const time = (when.getHours() << 11) | (when.getMinutes() << 5) | (when.getSeconds() >> 1);
  const date = ((when.getFullYear() - 1980) << 9) | ((when.getMonth() + 1) << 5) | when.getDate();
  return [time, date];
}

/** `files` has a path, a Date and a Blob for each. */
export async function zip(files) {
  let members = new Blob();
  let directory = new Blob();
  for (const { path, modified, blob } of files) {
    const name = new Blob([path]);
    const { data, crc } = await deflate(blob);
    const header = new Blob([
      u16(20, UTF8_NAMES, DEFLATE, ...dosTimeAndDate(modified)),
      u32(crc, data.byteLength, blob.size),
      u16(name.size, 0),
    ]);
    const place = [u16(0, 0, 0), u32(0, members.size)]; // no comment or attributes, and its offset
    directory = new Blob([directory, "PK\x01\x02", u16(20), header, ...place, name]);
    members = new Blob([members, "PK\x03\x04", header, name, data]);
  }
  const end = [u16(0, 0, files.length, files.length), u32(directory.size, members.size), u16(0)];
  return new Blob([members, directory, "PK\x05\x06", ...end], { type: "application/zip" });
}
