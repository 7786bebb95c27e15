-- What makes a fleet's requests slow, and which host or kernel release differs from the others.
-- It runs unchanged in DuckDB, Spark and `ktr sql`, and needs only the table `causes`.

CREATE TEMPORARY VIEW incidents AS
SELECT host, kernel, cause, span_ns FROM causes WHERE depth = 0 AND main;

SELECT cause, count(*) AS incidents, count(DISTINCT host) AS hosts,
       CAST(round(avg(span_ns) / 1e6) AS INT) AS mean_ms
FROM incidents GROUP BY cause ORDER BY incidents DESC;

-- A release is compared with the other releases. A host is compared with the other hosts of its
-- release, so that a bad release does not make all its hosts stand out. The score is that of a test
-- of two proportions: by chance alone, hardly one group in 100,000 gets above 4.5.
WITH members AS (
  SELECT 'host' AS what, host AS name, kernel AS peers, cause FROM incidents
  UNION ALL
  SELECT 'release', kernel, '', cause FROM incidents
), counts AS (
  SELECT what, name, cause, count(*) * 1e0 AS hits,
         sum(count(*)) OVER (PARTITION BY what, peers, name) * 1e0 AS total,
         sum(count(*)) OVER (PARTITION BY what, peers, cause) * 1e0 AS all_hits,
         sum(count(*)) OVER (PARTITION BY what, peers) * 1e0 AS all_total
  FROM members GROUP BY what, peers, name, cause
), shares AS (
  SELECT what, name, cause, total, all_total - total AS others, hits / total AS share,
         (all_hits - hits) / nullif(all_total - total, 0) AS usual, all_hits / all_total AS pooled
  FROM counts
)
SELECT what, name, cause, CAST(round(100 * share) AS INT) AS share_percent,
       CAST(round(100 * usual) AS INT) AS usual_percent
FROM shares
WHERE share - usual > 4.5 * sqrt(pooled * (1 - pooled) * (1 / total + 1 / nullif(others, 0)))
ORDER BY what, name;
