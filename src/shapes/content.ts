export { contentText } from "@earendil-works/pi-ai/utils/text";
