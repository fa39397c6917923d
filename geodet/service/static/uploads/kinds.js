// What a file is meant as, going by its name. The server goes by its content.

const PHOTO = /\.(jpe?g|jfif|png|hei[cf]|hif|webp|mp4|m4v|mov|3gp|mkv|webm|avi|m2?ts)$/i;
const SCENE = /\.(tiff?|gtiff?|geotiff|btf|cog|jp2|j2k|jpx|jpf)$/i;
const PLACING = /\.(jgw|jpe?gw|pgw|pngw|wld|aux\.xml)$/i;

const stem = ({ name }) => name.toLowerCase().replace(/\.[^.]*$/, "");

export const isScene = ({ name }) => SCENE.test(name);
export const isHidden = ({ name }) => name.startsWith(".");

/** A picture that comes with a world file, among `files`, is a map image. */
export function isPhoto(file, files) {
  const isPlaced = files.some(({ name }) => PLACING.test(name) && name.toLowerCase().startsWith(`${stem(file)}.`));
  return PHOTO.test(file.name) && !isPlaced;
}
