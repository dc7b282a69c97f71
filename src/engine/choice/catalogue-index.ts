/** What can be known of both pis' catalogues without loading either. The build writes it. */

export interface ProviderIndex {
  /** The ids of its models in the older catalogue, and of those that only the newer has. */
  older: string[];
  newer: string[];
  /** Where the newer pi looks for its credentials. */
  keyVariables: string[];
}

export interface CatalogueIndex {
  providers: Record<string, ProviderIndex>;
  /** The keys that the newer pi's models.json has, at each place. */
  modelsFileKeys: Record<"provider" | "model" | "compat", string[]>;
}

export const CATALOGUE_INDEX = "catalogue-index";

export const catalogueIndex = (): CatalogueIndex => embedded.load(CATALOGUE_INDEX).index as CatalogueIndex;

/** Whether only the newer pi has a provider of this name. */
export const isNewerProvider = (name: string): boolean => catalogueIndex().providers[name]?.older.length === 0;
