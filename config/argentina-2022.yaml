# An example profile, for the dwellings, households and persons of Argentina's 2022 census.
# docs/configuration.md explains each key.
name: argentina-2022
source_database: Censo Nacional de Población, Hogares y Viviendas 2022

selection_entity: RADIO
identity_scope: RADIO
scope_field: XRADIO
geography_entities: [PROV, DPTO, FRAC, RADIO]

id_fields:
  VIVIENDA: XVID
  HOGAR: XHID
  PERSONA: XPID

parent_map:
  PROV: null
  DPTO: PROV
  FRAC: DPTO
  RADIO: FRAC
  VIVIENDA: RADIO
  HOGAR: VIVIENDA
  PERSONA: HOGAR

batch_width: 5

entities:
  - entity: VIVIENDA
    own_id: XVID
    variable_policy: all-stored
    keys:
      - {sequence_field: XVID, output_field: vivienda_key}
    primary_key: vivienda_key

  - entity: HOGAR
    own_id: XHID
    variable_policy: all-stored
    keys:
      - {sequence_field: XHID, output_field: hogar_key}
      - {sequence_field: XVID, output_field: vivienda_key}
    primary_key: hogar_key

  - entity: PERSONA
    own_id: XPID
    variable_policy: all-stored
    # Its alias equals its name, which the engine cannot compile.
    blocked_variables: [PERSONA.HNVUA]
    keys:
      - {sequence_field: XPID, output_field: persona_key}
      - {sequence_field: XHID, output_field: hogar_key}
      - {sequence_field: XVID, output_field: vivienda_key}
    primary_key: persona_key

foreign_keys:
  - {child_entity: HOGAR, child_field: vivienda_key, parent_entity: VIVIENDA, parent_field: vivienda_key}
  - {child_entity: PERSONA, child_field: hogar_key, parent_entity: HOGAR, parent_field: hogar_key}
  - {child_entity: PERSONA, child_field: vivienda_key, parent_entity: VIVIENDA, parent_field: vivienda_key}
