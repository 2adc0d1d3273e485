// The script of a web worker that runs one of the engine's threads. The glue starts itself there.
import '#glue';
