import { PhotonImage } from "@silvia-odwyer/photon-node";

function striped(width, height) {
  const pixels = Uint8Array.from({ length: width * height * 4 }, (_, at) => (at % 4 === 3 ? 255 : (at >> 6) % 256));
  return new PhotonImage(pixels, width, height);
}

export const stripedPng = (width, height) => Buffer.from(striped(width, height).get_bytes());
export const stripedJpeg = (width, height) => Buffer.from(striped(width, height).get_bytes_jpeg(80));

/** The width and height of each image in a chat-completions request. */
export const imageSizes = (body) =>
  body.messages
    .flatMap((message) => (Array.isArray(message.content) ? message.content : []))
    .filter((part) => part.type === "image_url")
    .map((part) => PhotonImage.new_from_byteslice(Buffer.from(part.image_url.url.split(",")[1], "base64")))
    .map((image) => [image.get_width(), image.get_height()]);
