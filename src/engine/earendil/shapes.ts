/** The port speaks in the older pi's types, which this pi's values fit in all that the runner reads. */
export const forPort = <PortType>(value: unknown): PortType => value as PortType;

export const forPi = <PiType>(value: unknown): PiType => value as PiType;
